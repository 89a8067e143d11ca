"""The built-in analysers. Each imports its tool only when it runs."""
