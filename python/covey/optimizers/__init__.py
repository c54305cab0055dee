"""Reads a framework's optimiser and schedule for the program, and moves them on afterwards."""
