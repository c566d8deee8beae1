render: configmap
use: base.@region.@site
blocks:
  base:
    name: levels
    data: {all: base, base-region: base, base-site: base}
  base.@region:
    data: {all: region, base-region: region, region-site: region}
  base.@region.@site:
    data: {all: site, base-site: site, region-site: site, only-site: site}
