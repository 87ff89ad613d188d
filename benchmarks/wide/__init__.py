"""Every command and its function, at the usual size and a large one."""
