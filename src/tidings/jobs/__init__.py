"""Polling sources into the store: what to poll when, running one job, and the embedded engine."""
