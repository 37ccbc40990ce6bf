"""The job behind notebook 07: estimate, fit, review, save and predict."""
