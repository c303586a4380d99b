"""Many trials: plan, schedule, manifest, resume, and what their results say."""
