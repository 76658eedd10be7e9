"""What is stored on disk: a run's folder, the checkpoints that it resumes from, and a cache."""
