render: secret
use: pin
blocks:
  pin:
    name: pin
    data: {pin: 1234, suffix: ""}
