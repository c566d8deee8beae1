//! Needs `docker-compose`, with which `davit config` must agree.
