"""`Model`, which users hold, and the two ways to get one."""
