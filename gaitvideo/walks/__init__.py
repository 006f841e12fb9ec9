"""From frames to walks: detectors, tracks and gait cycles."""
