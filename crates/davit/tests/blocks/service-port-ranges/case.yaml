render: service
use: media
blocks:
  media:
    name: media
    selector: {app: media}
    ports:
      - {name: rtp, service: 9000, pod: 7000, range: 2, protocol: UDP}
      - {service: 8000, pod: 8080, range_service: 2}
