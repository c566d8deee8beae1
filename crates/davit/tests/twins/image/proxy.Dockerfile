FROM nginx:1.22
RUN echo 'server { listen 80; location / { proxy_pass http://web:8000; proxy_connect_timeout 1s; } }' >/etc/nginx/conf.d/default.conf
