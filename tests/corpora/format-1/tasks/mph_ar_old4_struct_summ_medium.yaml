task: mph_ar_old4_struct_summ_medium
tag: []
class: !function mph_tasks.harness.task.ChoiceTask
data: ..
