"""Everything that listens on a port: the publisher and the web page."""
