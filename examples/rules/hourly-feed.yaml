# Prefers zones by a feed, such as one of carbon intensity, that some other job rewrites each hour.
# In a cluster, write `data: {configMap: zone-factors, key: factors.json}`.
- name: hourly-feed
  data: {file: zone-factors.json}
  price: "offer.price * (offer.zone in data ? double(data[offer.zone]) : 1.0)"
