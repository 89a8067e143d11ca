"""Runs a real server through kills, failing services and a full disk, and proves that it lost and leaked nothing."""
