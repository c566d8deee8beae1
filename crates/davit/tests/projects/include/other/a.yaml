services: {other: {image: "o:${V}", volumes: ["./x:/x"]}}
