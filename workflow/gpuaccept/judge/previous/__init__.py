"""This run against an earlier one."""
