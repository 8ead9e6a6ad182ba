"""Fine-tunes a model on the questions, with one forward pass for each stretch. `pipeline` has the stages."""
