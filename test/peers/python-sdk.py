"""Takes one job through Kubeflow's Python SDK, as its users do, and prints what the SDK answered as JSON."""

import json
import sys

from kubeflow.training import TrainingClient


def train():
    import json
    import os
    import time

    task = json.loads(os.environ["TF_CONFIG"])["task"]
    print("hello from", task["type"], task["index"])
    time.sleep(5)


def crash():
    raise SystemExit(3)


client = TrainingClient(config_file=sys.argv[1], namespace="default", job_kind="TFJob")
seen = {}

client.create_job(name="sdk", train_func=train, num_chief_replicas=1, num_workers=2)
job = client.wait_for_job_conditions("sdk", polling_interval=1, wait_timeout=180)
seen["conditions"] = [[condition.type, condition.status] for condition in job.status.conditions]
seen["is"] = {
    state: getattr(client, f"is_job_{state}")("sdk")
    for state in ["created", "running", "restarting", "succeeded", "failed"]
}
seen["listed"] = [job.metadata.name for job in client.list_jobs()]
seen["pods"] = [pod.metadata.name for pod in client.get_job_pods("sdk")]
seen["masterPods"] = client.get_job_pod_names("sdk", is_master=True)
seen["secondWorker"] = client.get_job_pod_names("sdk", replica_type="worker", replica_index=1)
seen["logs"], seen["events"] = client.get_job_logs("sdk", verbose=True)

client.create_job(name="sdk-crash", train_func=crash)
try:
    client.wait_for_job_conditions("sdk-crash", polling_interval=1, wait_timeout=180)
except RuntimeError as error:
    seen["failure"] = str(error)

client.delete_job("sdk")
seen["listedAfterDelete"] = [job.metadata.name for job in client.list_jobs()]

print(json.dumps(seen))
