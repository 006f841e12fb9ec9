"""From the raw frames of a pressure mat to footsteps. `walk.read_walk` joins the stages."""
