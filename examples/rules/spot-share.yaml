# At most 30% of a Deployment runs on spot. `enforce` moves the surplus off after a scale-down.
- name: spot-share
  settings: {percent: 30}
  admit: pod.owner.kind != 'Deployment' || offer.capacityType != 'spot'
  except: pod.owner.replicas * settings.percent / 100
  enforce: true
  reason: its Deployment has its share on spot
