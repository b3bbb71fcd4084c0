"""Making the `linear` and `encoder` detectors: data, checks, fitting and calibration."""
