"""Choosing among many models, and watching the chosen one."""
