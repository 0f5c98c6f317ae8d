"""The page that `zoo serve` shows. Gradio is imported only when it starts."""
