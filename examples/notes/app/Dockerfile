FROM python:3.11
RUN useradd --user-group --uid 1000 app && install -d -o app -g app /app/collected
WORKDIR /app
COPY requirements.txt .
RUN pip install -r requirements.txt
COPY . .
USER app
CMD ["gunicorn", "--bind", "0.0.0.0:8000", "wsgi"]
