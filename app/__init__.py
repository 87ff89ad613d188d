"""The command line, the functions behind it, and reports."""
