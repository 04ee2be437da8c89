"""Makes the detector: its lexicon, judge, screen, thresholds and vetting heads."""
