"""The browser page: a server on the loopback interface, and the static files that it serves."""
