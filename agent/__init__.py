"""The search loop (hypothesize, experiment, analyze), and the workflows, configuration and storage around it."""
