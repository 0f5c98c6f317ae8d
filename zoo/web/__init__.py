"""The HTTP API and the page of `zoo serve`. FastAPI and Gradio are imported only when it starts."""
