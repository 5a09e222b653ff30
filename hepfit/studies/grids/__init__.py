"""Studies of many signals on one set of data: limits, exclusions and global significance."""
