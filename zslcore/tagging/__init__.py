"""Many labels per image: co-occurrences, COSTA, few-shot priors and the tagger."""
