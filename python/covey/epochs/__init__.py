"""What the script does between epochs: its metrics, its callbacks and a plateau's scheduler."""
