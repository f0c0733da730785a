rule_files: [../../../../examples/chart/files/alerts.yaml]
tests:
  - name: all is well
    interval: 1m
    input_series:
      - {series: 'kubemoor_webhook_pods_total{outcome="narrowed"}', values: 0+5x60}
      - {series: 'kubemoor_webhook_pods_total{outcome="unchecked"}', values: 3+0x60}
      - {series: 'kubemoor_image_lookup_seconds_count{result="ok"}', values: 0+9x60}
      - {series: 'kubemoor_image_lookup_seconds_count{result="unavailable"}', values: 0+1x60}
      - {series: kubemoor_placement_policy_reload_failing, values: 0+0x60}
      - {series: 'kubemoor_move_workloads{namespace="shop",state="moved"}', values: 4+0x60}
      - {series: 'kubemoor_move_results_total{outcome="WentBack"}', values: 0+0x60}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1h, exp_samples: []}
  - name: five things are wrong
    interval: 1m
    input_series:
      - {series: 'kubemoor_webhook_pods_total{outcome="timed_out"}', values: 0+1x60}
      - {series: 'kubemoor_image_lookup_seconds_count{result="unavailable"}', values: 0+1x60}
      - {series: kubemoor_placement_policy_reload_failing, values: 1+0x60}
      - {series: 'kubemoor_move_workloads{namespace="shop",state="misplaced"}', values: 1+0x60}
      - {series: 'kubemoor_move_results_total{outcome="WentBack"}', values: 0+0x30 1+0x30}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing",alertname!="KubemoorWebhookDown"})
        eval_time: 1h
        exp_samples: [{labels: "{}", value: 5}]
  - name: the webhook is gone
    interval: 1m
    input_series: []
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing",alertname="KubemoorWebhookDown"})
        eval_time: 11m
        exp_samples: [{labels: "{}", value: 1}]
