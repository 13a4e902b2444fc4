global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The rules and the dashboard expect this job name.
  - job_name: quorate
    static_configs:
      - targets: ["127.0.0.1:7070"]
