"""Makes every trained part from the public corpora and the model-written data. Needs the `train` extra."""
