// Drives an engine as Sabaki does, and prints what came back as JSON.
const {Controller, ControllerStateTracker} = require('@sabaki/gtp')

async function main() {
  const controller = new Controller(process.argv[2], process.argv.slice(3))
  const tracker = new ControllerStateTracker(controller)
  const responses = [], info = []
  controller.on('command-sent', ({getResponse}) => getResponse().then(response => responses.push(response)))
  controller.start()
  const exited = new Promise(resolve => controller.process.on('exit', resolve))

  const play = (...args) => ({name: 'play', args})
  await tracker.sync({boardsize: [5, 5], komi: 0.5, history: [play('B', 'C3'), play('W', 'B2')]})
  await tracker.sync({history: [play('B', 'C3'), play('W', 'D2')]})
  await controller.sendCommand({id: 5, name: 'lz-analyze', args: ['B', '2']}, ({line}) => {
    if (line.startsWith('info ') && info.push(line) === 3) controller.sendCommand({name: 'protocol_version'})
  })
  await controller.sendCommand({name: 'lz-genmove_analyze', args: ['B', '2']})
  await controller.sendCommand({name: 'quit'})
  console.log(JSON.stringify({exit: await exited, responses, info}))
}

main()
