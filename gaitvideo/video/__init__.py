"""Video files and folders of frames in, and videos out."""
