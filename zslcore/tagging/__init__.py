"""Many labels an image: co-occurrences, COSTA, few-shot priors and the tagger."""
