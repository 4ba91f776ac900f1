"""From files to frames, and from frames to columns with roles."""
