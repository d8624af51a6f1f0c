"""Which of several runs did better, and whether the difference is more than noise."""
