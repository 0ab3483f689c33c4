"""Which transformer a meter hangs on, where the records name the wrong one."""
