"""Settings under which generated cases are the same at every run."""

from hypothesis import Phase, settings

seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=150, phases=[Phase.generate, Phase.shrink]
)
