"""Reading videos and folders of frames, and writing videos."""
