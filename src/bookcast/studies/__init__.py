"""Study files, jobs and the run folder."""
