version: 1
data_dir: lightloop-data
instruments:
  frequency_awg: {driver: m8194a, address: sim}
  filter_0: {driver: waveshaper, address: sim}
  filter_1: {driver: waveshaper, address: sim}
  frequency_osa: {driver: waveanalyzer, address: sim}
frequency:
  awg: frequency_awg
  osa: frequency_osa
  spacing_ghz: 34
  inputs_thz: [193.449, 193.483, 193.517, 193.551]
  classes_thz: [193.449, 193.517, 193.483]
  reference: {awg_channel: 1, frequency_ghz: 1, amplitude_vpp: 0.5}
  layers:
  - {filter: filter_0, passband_ghz: 12, awg_channel: 2, drive_vpp: 0.5}
  - {filter: filter_1, passband_ghz: 24, awg_channel: 3, drive_vpp: 0.5}
  max_vpp: 0.6
