"""One class per image: BL-ZSL, SP-ZSR and its Algorithm 1. The rivals and our classifier have folders of their own."""
