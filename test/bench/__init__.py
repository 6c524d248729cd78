"""Side-by-side benchmarks. Every module job_*.py here adds jobs with `frame.job`."""
