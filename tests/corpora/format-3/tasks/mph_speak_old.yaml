task: mph_speak_old
tag: [mph_old]
class: !function mph_tasks.harness.task.ChoiceTask
data: ..
