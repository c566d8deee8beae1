services: {other: {hostname: b}}
