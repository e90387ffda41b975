"""Speed and full-size checks. Run each as a module from the repository's root."""
