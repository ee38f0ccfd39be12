"""Results as people read them: tables, verdicts, figures and the HTML page."""
