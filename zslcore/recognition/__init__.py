"""One class an image: base learners, SP-ZSR and the classifier."""
