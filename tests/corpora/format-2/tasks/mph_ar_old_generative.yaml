task: mph_ar_old_generative
tag: [mph_old_generative]
class: !function mph_tasks.harness.task.ChoiceTask
data: ..
