"""Edge detection on photos, beside OpenCV, libvips and SimpleITK."""
