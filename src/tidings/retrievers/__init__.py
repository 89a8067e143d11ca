"""One module or small package for each kind of service."""
