# The webhook's placement policy. An edit takes effect without a restart; see docs/policy.md.
apiVersion: kubemoor/v1
kind: PlacementPolicy
images: []
# The first rule that matches a pod counts. With none, the webhook's flags apply.
rules: []
# To begin by only watching, and then move a tenth of one namespace:
#   - {namespaces: [staging], percent: 10}
#   - {mode: report}
